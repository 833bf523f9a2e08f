from neuromine.cli import main

main()
