from stimmung.cli import main

main(prog_name="stimmung")
