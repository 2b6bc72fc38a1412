from winwheels.cli import main

main()
