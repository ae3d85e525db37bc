"""Read and compare the numbers in sentences, however a language writes them."""
