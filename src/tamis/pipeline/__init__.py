"""What every stage needs: params, the paths of outputs, tracked inputs, stamps and plug-ins."""
