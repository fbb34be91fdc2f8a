from perfcore.cli import main

main()
