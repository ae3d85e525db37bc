"""What every part needs: settings' types, progress, files and devices."""
