"""One folder for each owning actor. Actors share nothing but messages."""
