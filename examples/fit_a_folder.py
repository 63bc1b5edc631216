"""Fit an ensemble, save it, and predict with it.

    python examples/fit_a_folder.py DATA RUN

DATA has a folder of images for each class, or is a manifest.
"""

import sys

import jaxmed

data, run = sys.argv[1:]
metrics = jaxmed.fit(data, budget="quick", out=run).metrics
print(f"accuracy on {metrics['images']} test images: {metrics['accuracy']:.1%}")

classifier = jaxmed.load(run)
print("the first five predictions:", classifier.predict(data)[:5])
