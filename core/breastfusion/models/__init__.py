"""A method's recipe, and a trained model's folder."""
