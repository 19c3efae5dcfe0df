"""`compare`: methods raced on the same questions, each run in its own process.

race             `compare` itself, and the races of counters and of verifiers: start here
enumerator_race  the race of enumerators
encoding_race    the race of encodings
counters, verifiers, enumerators, encoders   the methods, as a run's process calls them
neurons          the neurons that they are compared on
runs, worker     the two ends of a run
"""
