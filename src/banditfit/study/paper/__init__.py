"""The study of Nunes & Rudiuk (2018)."""
