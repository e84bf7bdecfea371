"""From a Python function to machine code: one driver, and then the stages, which are the folders.

jit, vmap, vsum, training   the four ways in; `summed` and `dataset` serve the last two
driver                      their one cache, way to add a path, and fallback to Python
checks, agreement           Python goes first, and what cannot be watched is not compiled
rows, steps                 a function of one row or step, and the kernels that run it for many

trace     run the function on tracers, and record its IR with guards
ir        that program, and the passes over it
llvm      write it as LLVM's text, and compile that; `pipeline` joins these stages
runtime   call the machine code, on all cores
"""
