from viaspace.cli import main

main()
