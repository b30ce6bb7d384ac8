from facestream.cli.main import main

main()
