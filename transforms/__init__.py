"""Plain folds over events, the replay engine, and the Beam transforms that wire them."""
