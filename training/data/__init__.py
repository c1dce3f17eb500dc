"""From labelled papers to a prepared corpus, a lexicon and training batches."""
