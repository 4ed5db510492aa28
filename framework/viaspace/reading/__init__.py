"""Reading text and SBML safely, for models, BioModels and tables alike."""
