from knockout.ops.cli import main

main(prog_name="knockout")
