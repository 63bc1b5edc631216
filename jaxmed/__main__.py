from jaxmed.cli import main

main()
