from .enumerator import StructureEnumerator as StructureEnumerator
