"""Multilayer perceptrons.

All the weights lie in one flat array, and each layer's biases are one more row of its matrix, met
by a unit that is always 1. A training step has two phases: blocks of the batch's rows go forward
and back, and then pieces of the weights get their gradient and move. No two tasks write the same
value, and the cuts depend on sizes alone, so threads change no bit.

``layers`` has the passes, ``steps`` the compiled training loop and ``training`` its drivers.
``model`` holds the weights and predicts.
"""
