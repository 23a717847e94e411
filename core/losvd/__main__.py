from losvd.cli import main

main()
