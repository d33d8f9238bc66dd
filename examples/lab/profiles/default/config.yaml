force-use-threads: true  # so that jobs share compiled code
scheduler: greedy
