"""A GPT of 4,192 parameters learns to spell, a letter at a time. Its training is compiled."""

import random

import numpy as np

import autograd_lite as ag
from autograd_lite import nn

LETTERS = ".abcdefghijklmnopqrstuvwxyz"  # the full stop begins and ends a word
WIDTH, HEADS, LONGEST = 16, 4, 16
WORDS = "one two three four five six seven eight nine ten".split()


def norm(x):
    return x * (x @ x / len(x) + 1e-5) ** -0.5


class GPT(nn.Module):
    def __init__(self):
        rng = random.Random(0)

        def matrix(rows, columns=WIDTH):
            return ag.array(
                [[ag.Value(rng.gauss(0, 0.1)) for _ in range(columns)] for _ in range(rows)]
            )

        self.letters, self.places = matrix(len(LETTERS)), matrix(LONGEST)
        self.ask, self.mix = matrix(3 * WIDTH), matrix(WIDTH)
        self.up, self.down = matrix(4 * WIDTH), matrix(WIDTH, 4 * WIDTH)
        self.guess = matrix(len(LETTERS))

    def __call__(self, tokens):
        """After each token, the logits of the next."""
        keys, values, logits = [], [], []
        for place, token in enumerate(tokens):
            x = norm(ag.take(self.letters, token) + self.places[place])
            query, key, value = (self.ask @ norm(x)).reshape(3, HEADS, -1)
            keys.append(key)
            values.append(value)
            K, V = np.stack(keys, axis=1), np.stack(values, axis=1)  # by head, then by place
            heard = [
                nn.softmax(K[h] @ query[h] / len(query[h]) ** 0.5) @ V[h] for h in range(HEADS)
            ]
            x = x + self.mix @ np.concatenate(heard)
            x = x + self.down @ ag.relu(self.up @ norm(x))
            logits.append(self.guess @ x)
        return logits


def mean_surprise(logits, following):
    return ag.total(map(nn.cross_entropy, logits, following)) / len(following)


def finish(model, start):
    """The word that the model finds likeliest, from these first letters."""
    word = "." + start
    while len(word) < LONGEST and word[-1] != ".":
        word += LETTERS[model(list(map(LETTERS.index, word)))[-1].argmax()]
    return word.strip(".")


if __name__ == "__main__":
    rows = [[LETTERS.index(letter) for letter in f".{word}."] for word in WORDS]
    X, y = [row[:-1] for row in rows], [row[1:] for row in rows]
    model = GPT()
    optimizer = nn.Adam(model.parameters(), lr=0.003)
    history = nn.fit(
        model, X, y, mean_surprise, optimizer, epochs=200, batch_size=1, seed=0, compiled=True
    )
    print(f"loss: {history.loss[0]:.2f} at first, {history.loss[-1]:.2f} at last")
    print(*(finish(model, word[:2]) for word in WORDS))
