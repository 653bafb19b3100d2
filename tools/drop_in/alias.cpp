// An empty library that gives one of Weir's libraries a second soname, and depends on the real one.
