from omopcohort.cli import main

main()
