"""The tables that PyTorch tests itself with (op_db, module_db, optim_db), run against minitorch.

Every sample goes through both libraries, in every form that both have: function, alias, method, in
place and operator. `running.py` makes the calls, `verdicts.py` compares what they show, and
`entries.py` walks through the tables. `differences.py` lists where minitorch means to differ.
"""
