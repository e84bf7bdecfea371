"""Cross-entropy's gradient is p − y, though softmax's own edges are pᵢ(1 − pᵢ) and −pᵢpⱼ."""

import autograd_lite as ag
from autograd_lite import nn

z = ag.group("z", [ag.Value(2), ag.Value(1), ag.Value(0.1)])

print(ag.explain(nn.cross_entropy(z, 0), z, detail="layer"))

print("\nThe same loss, by way of softmax:\n")
p = nn.softmax(z)
loss = (-p[0].log()).named("ℓ")
print(ag.explain(loss, z))
ag.draw(loss).save("softmax.svg")
