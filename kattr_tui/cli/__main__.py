from kattr_tui.cli import main

main(prog_name="kattr")
