<?xml version="1.0" encoding="UTF-8"?>
<report xmlns="urn:example:building">
  <sensors>
    <sensor serial="1152921506151679042">
      <room>Café</room>
      <temperature>21.5</temperature>
      <battery>true</battery>
    </sensor>
    <sensor serial="7">
      <room>Cellar</room>
      <temperature>-2.25</temperature>
    </sensor>
  </sensors>
</report>
