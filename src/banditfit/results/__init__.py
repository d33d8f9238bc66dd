"""Result directories: their file names, record types, and transactional reading and writing."""
