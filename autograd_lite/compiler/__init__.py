"""From a Python function to machine code. The folders are the stages, in order:

trace     run the function on tracers, and record a program with guards
program   that program, and the passes over it
llvm      write it as LLVM's text, and compile that
run       call the machine code, on all cores

jit, variant     one call, and the code for one path through it
vmap, mapped     a result for each row, and its code
vsum, summed     the sum over rows, and its node in the graph
training         the loss and the optimiser's rule of `fit`, whose rows are a `dataset`
calls, rowwise   what those share
in_python        when a call is left to Python
pipeline         from a program to code that runs; `progress` shows a slow one, `required` a lack
"""
