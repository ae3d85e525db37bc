"""What a stage script needs: params, stamps and a frame to run in."""
