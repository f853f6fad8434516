<?xml version="1.0" encoding="UTF-8"?>
<eventReceiver name="thermostat" xmlns="http://wso2.org/carbon/eventreceiver">
  <from eventAdapterType="mqtt">
    <property name="url">tcp://127.0.0.1:1883</property>
    <property name="topic">home/thermostat</property>
  </from>
  <mapping type="json" customMapping="enable">
    <property>
      <from jsonPath="$.state.mode"/>
      <to name="mode" type="string"/>
    </property>
  </mapping>
  <to streamName="ThermostatStatus" version="1.0.0"/>
</eventReceiver>
