from bootfit.cli import main

main(prog_name="bootfit")
