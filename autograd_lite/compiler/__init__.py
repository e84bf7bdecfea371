"""From a Python function to machine code, in a few passes over one small form.

The form is a `program.Program`: a list of scalar instructions for one row of data. The machine
code keeps a work array with a slot for each value and, in each slot, one number for each row of a
tile. So a vector instruction does one scalar instruction for several rows.

program       the instructions
tracing       run the function on stand-ins, and the derivative rules with it
translation   each operation as instructions, and when it would raise
matrices      find the weighted sums that share their inputs: these become loops
layout        give each value its place in memory
lowering      write the program as LLVM functions, using `kernels` and `vector_math`
writer        LLVM's text, from Python's operators
machine       compile that text for this computer

jit, vmap     two ways in; `calls` is what they share, and `batch` reads the arguments of vmap
trainer       the third, for `nn.fit`: it loops over `gradient` and `update`
memory, workers, team   arrays and threads for the running code
"""

from ..core.extras import require_compiler

require_compiler()
