from uniclip_actors.cli import main

main()
