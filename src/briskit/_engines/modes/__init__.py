"""Mean shift: the width of its window, the mean inside a window, and the climb to the modes."""
