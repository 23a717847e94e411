"""The components that ship with losvd. They register as any other package's would."""
