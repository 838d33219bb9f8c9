from repocrew.cli import main

main()
