"""Import the projects of Analysis Services' designer, by way of DMX."""
