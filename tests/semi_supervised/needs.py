NEEDS = {"LabelSpreading": {"large_rows": 2000}}
