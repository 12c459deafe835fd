"""Speed, memory and fault runs. They measure; the tests never time anything."""
