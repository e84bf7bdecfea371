"""Along a chain of functions, the derivative is the product of the edges."""

import autograd_lite as ag

x = ag.Value(0.5)
f1 = x**2
f2 = f1.sin()
f3 = f2.exp()
f4 = (1 + f3).log()
ag.label_from(locals())

print(ag.explain(f4, x))
ag.draw(f4).save("one_path.svg")
