"""Kernel machines: classification and regression as one dual problem.

Both minimise ``b'Kb / 2 - y'b + epsilon |b|`` over coefficients ``b`` that sum to zero and lie in
a box. A round picks a working set of rows that violate the optimality conditions, runs SMO inside
it, and then brings every row's residual up to date with one pass of register tiles. All of it is
float64, and no value depends on how the work is cut, so threads change no bit.

``values`` computes kernel values, ``space`` prepares rows for it, and ``table`` keeps what many
problems share. ``smo`` and ``rounds`` are the inner and outer steps, ``levels`` loops over them,
and ``solver`` drives that from one of ``boxes`` to the next. ``machines`` builds models, with
``small_pairs`` and ``platt``. ``expansion`` and ``shared_answers`` predict.
"""
