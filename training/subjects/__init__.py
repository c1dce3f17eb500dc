"""Train vocabularies on labelled records, and train the shipped weights that they start from.

Only the training of the shipped word vectors needs torch. The rest runs in a plain install.
"""
