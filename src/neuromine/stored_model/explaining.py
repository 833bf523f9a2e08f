"""What drives a stored model."""

from neuromine.stored_model.handle import Handle


class Explaining(Handle):
    pass
