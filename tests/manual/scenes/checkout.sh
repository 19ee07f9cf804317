# A fresh checkout, with nothing to prepare.
