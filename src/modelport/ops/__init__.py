"""What network readers share. Tensors are channels-first unless a function says otherwise."""
