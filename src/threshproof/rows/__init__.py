"""Users' rows, their neighbourhoods, and distributions over them."""
