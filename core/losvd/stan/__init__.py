"""Installing CmdStan, and compiling and running Stan programs."""
