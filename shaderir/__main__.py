from shaderir.cli import main

main(prog_name="shaderir")
