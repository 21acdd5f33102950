"""Kernel machines: classification and regression as one dual problem.

Both minimise ``b'Kb / 2 - y'b + epsilon |b|`` over coefficients ``b`` that sum to zero and lie in
a box. A round picks a working set of rows that violate the optimality conditions, runs SMO inside
it, and then brings every row's residual up to date with one pass of register tiles. All of it is
float64, and no value depends on how the work is cut, so threads change no bit.

``values`` computes kernel values and ``space`` prepares rows for it. ``smo`` and ``rounds`` are
the two compiled levels, which ``solver`` drives. ``machines`` and ``platt`` build models from
the solver, and ``expansion`` predicts.
"""
