<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-cryomend-project">
    <comment>cryomend project</comment>
    <icon name="cryomend"/>
    <glob pattern="*.cryomend"/>
  </mime-type>
  <mime-type type="application/x-mrc-map">
    <comment>MRC or CCP4 density map</comment>
    <glob pattern="*.mrc"/>
    <glob pattern="*.ccp4"/>
    <magic><match type="string" offset="208" value="MAP "/></magic>
  </mime-type>
  <mime-type type="chemical/x-pdb">
    <comment>PDB model</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.pdb"/>
  </mime-type>
  <mime-type type="chemical/x-mmcif">
    <comment>mmCIF model</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.cif"/>
    <glob pattern="*.mmcif"/>
  </mime-type>
</mime-info>
