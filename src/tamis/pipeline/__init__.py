"""What every stage needs: params, output paths, hashes of its inputs and code, and plug-ins."""
