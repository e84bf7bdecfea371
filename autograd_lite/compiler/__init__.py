"""From a Python function to machine code. The folders are the stages, in order:

trace     run the function on stand-ins, and record a program with guards
program   that program, and the passes over it
llvm      write it as LLVM's text, and compile that
run       call the machine code, on all cores

`pipeline` joins the last three. `jit`, `vmap`, `vsum` and `training` are the ways in, and `calls`
and `rowwise` are what they share.
"""
