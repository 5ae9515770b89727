"""The built-in shock solver. Units are cm, µs, g/cm³, Mbar and K throughout."""
