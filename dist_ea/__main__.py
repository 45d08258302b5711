from dist_ea.cli import main

main()
