"""What every stage needs: params, paths, tracked inputs, stamps and plug-ins."""
